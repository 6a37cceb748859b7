"""What engineers run offline to train and validate Sidelight's models."""
