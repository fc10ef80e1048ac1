"""Derive the expectation of an observable, show the work, and check it by sampling.

Run as ``python examples/derive_formula.py [OBSERVABLE]``.
"""

import sys

import graphinv as gi
import wick

observable = gi.Observable(sys.argv[1] if len(sys.argv) > 1 else "ij,jk,ki")

print("The contractions:")
for step in wick.contractions(observable):
    print(f"  {step.multiplicity} x {step.contribution}")

print("\nTheir sum, in the measured averages:")
print(" ", wick.expectation(observable, basis="moments"))
print("\nFor independent entries:")
print(" ", wick.expectation(observable, family="iid"))
print("\nIn LaTeX:")
print(" ", wick.formulas(observable)[0].latex())

model = wick.fit(wick.demo_ensemble())
exact = float(wick.expectation(observable).subs(model.substitutions()))
values = gi.evaluate(observable, model.sample(5000))
error = values.std() / len(values) ** 0.5
print(f"\nOn the model of the demo's verbs the formula gives {exact:.4g},")
print(f"and 5,000 matrices drawn from it give {values.mean():.4g} +- {error:.2g}.")
