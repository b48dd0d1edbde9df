"""scikit-learn estimators, and the recipes that turn labelled rows into a model."""
