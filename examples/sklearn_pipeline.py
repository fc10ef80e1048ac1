"""Classify networks whose nodes come in no common order, with a scikit-learn pipeline.

    python examples/sklearn_pipeline.py

Both classes have equally many links. In one the nodes form three communities, so it has more
triangles and more mutual links. Observables count those; a model of the raw entries sees nothing.
"""

import numpy as np
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import GridSearchCV, cross_val_score, train_test_split
from sklearn.pipeline import Pipeline

import graphinv as gi

random = np.random.default_rng(0)
n, D = 400, 30


def network(clustered: bool) -> np.ndarray:
    """Each node links to five others; in a clustered network, mostly within its community."""
    community = random.permutation(D) % 3
    appeal = random.gumbel(size=(D, D)) + 1.5 * clustered * (community[:, None] == community)
    np.fill_diagonal(appeal, -np.inf)
    return (appeal >= np.sort(appeal)[:, -5, None]).astype(float)


y = np.arange(n) % 2
X = np.array([network(label) for label in y])
X_train, X_test, y_train, y_test = train_test_split(X, y, random_state=0)

pipeline = Pipeline(
    [
        ("features", gi.ObservableFeatures()),
        ("geometry", gi.GeometryTransformer()),
        ("classifier", LogisticRegression()),
    ]
)
grid = {"features__observables": [gi.observables(max_degree=degree) for degree in (2, 3, 4)]}
search = GridSearchCV(pipeline, grid).fit(X_train, y_train)

raw = cross_val_score(LogisticRegression(), X_train.reshape(len(X_train), -1), y_train)
print(f"Cross-validated accuracy\n  raw entries  {raw.mean():.2f}")
for degree, score in enumerate(search.cv_results_["mean_test_score"], 2):
    print(f"  to degree {degree}  {score:.2f}")
print(f"Held-out accuracy of the best: {search.score(X_test, y_test):.2f}")

best = search.best_estimator_
weights = zip(best["classifier"].coef_[0], best[:-1].get_feature_names_out(), strict=True)
print("Strongest signs of communities:", *[name for _, name in sorted(weights)[:-4:-1]], sep="  ")
