import sys

import psycopg

caption = sys.argv[1]

with psycopg.connect() as connection:
    (id,) = connection.execute("INSERT INTO photos (caption) VALUES (%s) RETURNING id", [caption]).fetchone()
    print(id)
    print(*connection.execute("SELECT next_id(%s)", [7]).fetchone())
    block = [id for (id,) in connection.execute("SELECT next_ids(%s, %s)", [9, 3])]
    print(*block)
    print(*connection.execute("SELECT caption FROM photos WHERE id = %s", [id]).fetchone())
    (string,) = connection.execute("INSERT INTO posts DEFAULT VALUES RETURNING id").fetchone()
    found = connection.execute("SELECT id FROM posts WHERE id = %s AND id = %s", [string, int(string)]).fetchone()
    print(type(string).__name__, *found)
