"""Count the observables of each degree, list the cubic ones, and draw them.

python examples/enumerate_and_draw.py [cubic.png]
"""

import sys

import graphinv as gi

print("degree    all  connected")
for degree in range(1, 7):
    print(f"{degree:>6} {gi.count(degree):>6} {gi.count(degree, connected=True):>10}")

cubic = gi.observables(degree=3)
print(f"\nOf the {len(cubic)} cubic observables, these have two indices:")
for observable in cubic:
    if observable.vertex_count == 2:
        print(f"  {observable}   {observable.latex()}")

path = sys.argv[1] if len(sys.argv) > 1 else "cubic.png"
gi.draw(cubic, path)
print(f"\nDrew them all in {path}")
