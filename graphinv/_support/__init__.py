"""What any package needs: compilation, threads, progress and messages."""
