"""`python -m cellnb` is the `cellnb` command."""

from cellnb.run.command import main

main(prog_name="cellnb")
