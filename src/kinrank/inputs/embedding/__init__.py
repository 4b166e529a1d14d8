"""Text as features. Only `encoder.py` and `model_files.py` use the extra `text`, and late."""
