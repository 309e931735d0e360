"""The names of the files in a run's folder."""

from knockout_env.agent import WEIGHTS_FILE

SETTINGS_FILE = "settings.toml"
CHECKPOINT_FILE = "checkpoint.safetensors"
CURVE_FILE = "curve.png"
PROGRESS_FILE = "progress.csv"
SB3_FILE = "model.zip"
RUN_FILES = (SETTINGS_FILE, CHECKPOINT_FILE, WEIGHTS_FILE, CURVE_FILE, PROGRESS_FILE, SB3_FILE)
