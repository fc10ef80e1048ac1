"""How Gaussian are word matrices? Compare them with matrices drawn from their own fitted model.

Run as ``python examples/word_matrices.py [FILE]``. The default is the demo's verbs.
"""

import sys

import graphinv as gi
import wick

words = gi.load(sys.argv[1]) if len(sys.argv) > 1 else wick.demo_ensemble()

table = wick.gaussianity(words)
print(f"The words:\n{table.attrs['verdict']}")

control = wick.fit(words).sample(len(words))
print(f"\nMatrices drawn from their model:\n{wick.gaussianity(control).attrs['verdict']}")

print("\nThe 13 parameters:")
print(wick.parameter_table(words).round(5))

both = wick.compare({"words": words, "Gaussian": control}, "pimo15")
print("\nThe paper's 15 observables, as |observed - predicted| / std:")
print(wick.side_by_side(both).round(4))

print("\nThe largest departures among all 348 cubic and quartic observables:")
print(table.nlargest(5, "normalized_difference").to_string(float_format="{:.3g}".format))
