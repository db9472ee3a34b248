"""Train the weights that the methods load. Every module but `config` needs the `train` extra."""
