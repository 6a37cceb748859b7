"""Print sklvq's GMLVQ accuracies, which tests/training/classifiers compares ours with.

sklvq needs an older scikit-learn, so run this in an environment of its own:
pip install sklvq==0.1.2 scikit-learn==1.5.2 numpy==1.23.5 "scipy<1.12"
"""

from sklearn.datasets import load_breast_cancer, load_wine
from sklearn.model_selection import RepeatedStratifiedKFold, cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

if __name__ == "__main__":
    from sklvq import GMLVQ

    folds = RepeatedStratifiedKFold(n_splits=5, n_repeats=4, random_state=0)
    for load in (load_breast_cancer, load_wine):
        rows, labels = load(return_X_y=True)
        gmlvq = GMLVQ(
            activation_type="identity",
            solver_type="waypoint-gradient-descent",
            solver_params={"max_runs": 50},
            random_state=0,
        )
        scores = cross_val_score(make_pipeline(StandardScaler(), gmlvq), rows, labels, cv=folds)
        print(f"{load.__name__}: {scores.mean():.4f}, standard deviation {scores.std():.4f}")
