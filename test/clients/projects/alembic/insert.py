from sqlalchemy.orm import Session

from model import Photo, engine

with Session(engine) as session:
    photo = Photo(caption="hello")
    session.add(photo)
    session.commit()
    print(session.query(Photo).filter_by(id=photo.id).one().id)
