"""The arguments of each group of commands. These modules import little, so that --help is quick."""
