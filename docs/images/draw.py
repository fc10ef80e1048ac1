"""Draw the pictures of the README and the manual: python docs/images/draw.py"""

from pathlib import Path

import graphinv as gi

HERE = Path(__file__).parent
STRIP = ["ii", "ij,ji", "ij,jj,jk", "ij,jk,ki", "ij,ij,ij,kk", "ij,ik,il,jk,jl,kl"]
NAMED = ["M_ij N_jk M_ki", "M_ij N_ij M_ji N_ii", "M_ij N_ik M_il N_jk M_jl N_kl", "M_ij^70 N_ji"]

gi.draw(STRIP, HERE / "observables.png", columns=len(STRIP))
gi.draw(NAMED, HERE / "named.png")
gi.draw(gi.observables(degree=3), HERE / "cubic.png")
