"""From an uploaded matrix to the space that is embedded, and the same way again for new rows."""

from mapledger.science.preprocess.chain import apply, feature_names, fit

__all__ = ["apply", "feature_names", "fit"]
