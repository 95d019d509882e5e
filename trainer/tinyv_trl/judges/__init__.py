"""Where the training_args.bin of a format 1 judge or warm start names its class."""
