import javax.persistence.*;
import org.hibernate.Session;
import org.hibernate.cfg.Configuration;

public class WithHibernate {
    @Entity(name = "hibernate_photo")
    public static final class Photo {
        @Id @GeneratedValue(strategy = GenerationType.IDENTITY)
        Long id;
        String caption;
    }

    public static void main(String[] arguments) {
        Session session = new Configuration()
            .addAnnotatedClass(Photo.class)
            .setProperty("hibernate.connection.url", "jdbc:postgresql://127.0.0.1:" + System.getenv("PGPORT") + "/app?user=app")
            .setProperty("hibernate.dialect", "org.hibernate.dialect.PostgreSQLDialect")
            .setProperty("hibernate.jdbc.use_get_generated_keys", "true")
            .buildSessionFactory()
            .openSession();
        Photo photo = new Photo();

        session.beginTransaction();
        session.createSQLQuery("CREATE TABLE hibernate_photo (id bigint PRIMARY KEY DEFAULT next_id(), caption text)").executeUpdate();
        session.save(photo);
        session.getTransaction().commit();
        session.clear();
        System.out.println(((Photo) session.get(Photo.class, photo.id)).id);

        photo = new Photo();
        session.beginTransaction();
        session.createSQLQuery("ALTER TABLE hibernate_photo ALTER id TYPE snowflake.snowflake_id_str").executeUpdate();
        session.save(photo);
        session.getTransaction().commit();
        session.clear();
        System.out.println("Long " + ((Photo) session.get(Photo.class, photo.id)).id);
    }
}
