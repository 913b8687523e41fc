"""The sections that judge the predictions: discrimination, calibration and net benefit."""
