import django
from django.conf import settings
from django.db import connection, migrations, models

settings.configure(DATABASES={"default": {"ENGINE": "django.db.backends.postgresql", "NAME": "app"}})
django.setup()


class Photo(models.Model):
    id = models.BigAutoField(primary_key=True)

    class Meta:
        app_label = "django"


adopt = migrations.RunSQL("SELECT snowflake_adopt('django_photo', 'id')")

with connection.schema_editor() as editor:
    editor.create_model(Photo)
    adopt.database_forwards("django", editor, None, None)

if django.VERSION >= (5,):

    class Album(models.Model):
        id = models.BigIntegerField(primary_key=True, db_default=models.Func(function="next_id"))

        class Meta:
            app_label = "django"

    with connection.schema_editor() as editor:
        editor.create_model(Album)
    albums = [Album.objects.create(), *Album.objects.bulk_create([Album(), Album()])]
    assert [Album.objects.get(id=album.id).id >> 10 & 8191 for album in albums] == [0, 0, 0]

print(Photo.objects.get(id=Photo.objects.create().id).id)

connection.cursor().execute("ALTER TABLE django_photo ALTER id TYPE snowflake.snowflake_id_str")
found = Photo.objects.get(id=Photo.objects.create().id)
print(type(found.id).__name__, found.id)
