"""Draw the pictures of the README and the manual: python docs/images/draw.py"""

from pathlib import Path

import graphinv as gi

HERE = Path(__file__).parent
STRIP = ["ii", "ij,ji", "ij,jj,jk", "ij,jk,ki", "ij,ij,ij,kk", "ij,ik,il,jk,jl,kl"]
NAMED = ["B_ij b_j A_jk->i", "A_ij A_kj b_k^2", "A_ij A_kj B_li B_lk", "A_ij^70 B_ki"]

gi.draw(STRIP, HERE / "observables.png", columns=len(STRIP))
gi.draw(NAMED, HERE / "named.png", spaces="A(hidden,in) b(hidden) B(out,hidden)")
gi.draw(gi.observables(degree=3), HERE / "cubic.png")
