"""What the tables share."""

from sqlalchemy import (
    BigInteger,
    DateTime,
    Integer,
    MetaData,
    Text,
)

metadata = MetaData(naming_convention={"ix": "ix_%(column_0_N_label)s"})

Serial = BigInteger().with_variant(Integer(), "sqlite")
# Ties rank by id, so ids must sort alike whatever the database's locale.
Key = Text().with_variant(Text(collation="C"), "postgresql")
Moment = DateTime(timezone=True)
