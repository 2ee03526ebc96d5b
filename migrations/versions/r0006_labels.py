"""Where each label came from, and the view `shot_labels`."""

revision = "0006"
down_revision = "0005"


def upgrade() -> None:
    pass
