import java.io.File;
import java.io.IOException;
import java.lang.reflect.Field;
import java.net.InetAddress;
import java.net.InetSocketAddress;
import java.net.Socket;
import java.nio.file.Files;
import java.nio.file.Path;
import java.sql.Connection;
import java.sql.DriverManager;
import java.sql.SQLException;
import java.sql.Statement;
import org.apache.hadoop.hive.conf.HiveConf;
import org.apache.hadoop.hive.metastore.HiveMetaStore;
import org.apache.hadoop.hive.metastore.security.HadoopThriftAuthBridge;
import org.apache.hive.service.server.HiveServer2;
import org.apache.zookeeper.server.ServerCnxnFactory;
import org.apache.zookeeper.server.ZooKeeperServer;

/**
 * Hive 4's Metastore and HiveServer2, in one JVM to spare the start of a second: Servers METASTORE-PORT [FILE...]
 * Each file has the settings of one more HiveServer2. The property `schema` names a script for the Metastore's
 * database, and `zookeeper.ports` a ZooKeeper's plain port and its port for TLS.
 */
final class Servers {
  private Servers() {}

  public static void main(String[] arguments) throws Exception {
    keepToLoopback();
    if (System.getProperty("schema") != null) {
      createSchema(Path.of(System.getProperty("schema")));
    }
    if (System.getProperty("zookeeper.ports") != null) {
      startZooKeeper(System.getProperty("zookeeper.ports").split(","));
    }
    int port = Integer.parseInt(arguments[0]);
    new Thread(() -> runMetastore(port)).start();
    awaitPort(port);
    startServer(new HiveConf());
    for (int index = 1; index < arguments.length; index++) {
      HiveConf settings = new HiveConf();
      settings.addResource(arguments[index]);
      startServer(settings);
    }
    System.out.println("Hive is ready");
  }

  /** HiveServer2's HTTP port has no setting for its address, so this JVM is told that "any" is loopback. */
  private static void keepToLoopback() throws ReflectiveOperationException {
    Field addresses = InetAddress.class.getDeclaredField("impl");
    addresses.setAccessible(true);
    Field any = addresses.get(null).getClass().getDeclaredField("anyLocalAddress");
    any.setAccessible(true);
    any.set(addresses.get(null), InetAddress.getLoopbackAddress());
  }

  private static void createSchema(Path script) throws IOException, SQLException {
    String url = new HiveConf().get("javax.jdo.option.ConnectionURL");
    try (Connection database = DriverManager.getConnection(url); Statement statement = database.createStatement()) {
      for (String sql : Files.readString(script).replaceAll("--.*", "").strip().split(";")) {
        statement.execute(sql);
      }
    }
  }

  private static void startZooKeeper(String[] ports) throws IOException, InterruptedException {
    System.setProperty("zookeeper.serverCnxnFactory", "org.apache.zookeeper.server.NettyServerCnxnFactory");
    System.setProperty("zookeeper.authProvider.x509", "org.apache.zookeeper.server.auth.X509AuthenticationProvider");
    System.setProperty("zookeeper.forceSync", "no");
    ZooKeeperServer server = new ZooKeeperServer(new File("zookeeper"), new File("zookeeper"), 3000);
    for (int index = 0; index < ports.length; index++) {
      boolean hasTls = index > 0;
      ServerCnxnFactory listener = ServerCnxnFactory.createFactory();
      listener.configure(new InetSocketAddress("localhost", Integer.parseInt(ports[index])), 100, -1, hasTls);
      listener.startup(server, !hasTls);
    }
  }

  private static void runMetastore(int port) {
    try {
      HiveMetaStore.startMetaStore(port, HadoopThriftAuthBridge.getBridge());
    } catch (Throwable fault) {
      fault.printStackTrace();
      System.exit(1);
    }
  }

  private static void startServer(HiveConf settings) throws InterruptedException {
    HiveServer2 server = new HiveServer2();
    server.init(settings);
    server.start();
    String mode = settings.getVar(HiveConf.ConfVars.HIVE_SERVER2_TRANSPORT_MODE);
    if (!"http".equals(mode)) {
      awaitPort(settings.getIntVar(HiveConf.ConfVars.HIVE_SERVER2_THRIFT_PORT));
    }
    if (!"binary".equals(mode)) {
      awaitPort(settings.getIntVar(HiveConf.ConfVars.HIVE_SERVER2_THRIFT_HTTP_PORT));
    }
  }

  private static void awaitPort(int port) throws InterruptedException {
    while (true) {
      try {
        new Socket("localhost", port).close();
        return;
      } catch (IOException refused) {
        Thread.sleep(100);
      }
    }
  }
}
