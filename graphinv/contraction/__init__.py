"""Evaluating observables on matrices. Nothing here knows about files.

observables -> planner -> steps -> schedule -> tape -> runner -> kernels
                              \\-> array API executor
"""
