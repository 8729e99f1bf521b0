"""`python -m gridrun`."""

from gridrun.cli import app

if __name__ == "__main__":
    app(prog_name="gridrun")
