"""Sources, their content and their catalogue keys, told apart."""

revision = "0003"
down_revision = "0002"


def upgrade() -> None:
    pass
