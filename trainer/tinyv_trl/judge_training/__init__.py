"""Make a judge: its data, fine-tuning and calibration."""
