from sqlalchemy import BigInteger, Column, create_engine, text
from sqlalchemy.orm import Session, declarative_base

Base = declarative_base()


class Photo(Base):
    __tablename__ = "sqlalchemy_photo"
    id = Column(BigInteger, primary_key=True, autoincrement=False, server_default=text("next_id()"))


engine = create_engine("postgresql://")
Base.metadata.create_all(engine)

with Session(engine) as session:
    photo = Photo()
    session.add(photo)
    session.commit()
    print(session.query(Photo).filter_by(id=photo.id).one().id)

with Session(engine) as session:
    session.execute(text("ALTER TABLE sqlalchemy_photo ALTER id TYPE snowflake.snowflake_id_str"))
    photo = Photo()
    session.add(photo)
    session.commit()
    found = session.query(Photo).filter_by(id=int(photo.id)).one()
    print(type(found.id).__name__, found.id)
