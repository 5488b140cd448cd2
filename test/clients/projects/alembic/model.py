from sqlalchemy import BigInteger, Column, Text, create_engine, text
from sqlalchemy.orm import declarative_base

Base = declarative_base()
engine = create_engine("postgresql://")


class Photo(Base):
    __tablename__ = "photos"
    id = Column(BigInteger, primary_key=True, autoincrement=False, server_default=text("next_id()"))
    caption = Column(Text)
