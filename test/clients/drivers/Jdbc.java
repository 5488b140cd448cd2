import java.sql.*;
import java.util.*;

public class Jdbc {
    public static void main(String[] arguments) throws SQLException {
        String caption = arguments[0];
        String url = "jdbc:postgresql://127.0.0.1:" + System.getenv("PGPORT") + "/app?user=app";

        try (Connection connection = DriverManager.getConnection(url)) {
            var insert = connection.prepareStatement("INSERT INTO photos (caption) VALUES (?) RETURNING id");
            insert.setString(1, caption);
            ResultSet inserted = insert.executeQuery();
            inserted.next();
            long id = inserted.getLong("id");

            System.out.println(id);
            print(connection, "SELECT next_id(?)", 7);
            print(connection, "SELECT next_ids(?, ?)", 9, 3);
            print(connection, "SELECT caption FROM photos WHERE id = ?", id);

            ResultSet post = connection.createStatement().executeQuery("INSERT INTO posts DEFAULT VALUES RETURNING id");
            post.next();
            System.out.print(post.getObject("id").getClass().getSimpleName() + " ");
            print(connection, "SELECT id FROM posts WHERE id = ?", post.getLong("id"));
        }
    }

    static void print(Connection connection, String sql, Object... parameters) throws SQLException {
        var statement = connection.prepareStatement(sql);
        var values = new StringJoiner(" ");

        for (int i = 0; i < parameters.length; i++) statement.setObject(i + 1, parameters[i]);
        for (ResultSet rows = statement.executeQuery(); rows.next(); ) values.add(rows.getString(1));
        System.out.println(values);
    }
}
