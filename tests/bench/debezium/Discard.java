import io.debezium.embedded.Connect;
import io.debezium.engine.DebeziumEngine;
import io.debezium.engine.format.ChangeEventFormat;
import java.io.IOException;
import java.io.StringReader;
import java.util.Properties;

/** Runs Debezium's embedded engine until it has sent so many changes, and discards them: Discard COUNT PROPERTIES. */
final class Discard {
    private static long missing;

    private Discard() {
    }

    public static void main(String[] arguments) throws IOException {
        missing = Long.parseLong(arguments[0]);
        Properties properties = new Properties();
        properties.load(new StringReader(arguments[1]));
        // Its own records cost it least, since nothing is serialized.
        DebeziumEngine.create(ChangeEventFormat.of(Connect.class))
            .using(properties)
            .using((isDone, message, cause) -> {
                System.err.println(message + ": " + cause);
                Runtime.getRuntime().halt(1);
            })
            .notifying((records, committer) -> {
                missing -= records.size();
                if (missing <= 0) {
                    Runtime.getRuntime().halt(0);
                }
                committer.markBatchFinished();
            })
            .build()
            .run();
    }
}
