import java.net.InetSocketAddress;
import org.apache.hadoop.conf.Configuration;
import org.apache.hadoop.hive.metastore.HiveMetaStore;
import org.apache.hadoop.hive.metastore.api.ThriftHiveMetastore;
import org.apache.hadoop.hive.metastore.txn.TxnDbUtil;
import org.apache.thrift.server.TThreadPoolServer;
import org.apache.thrift.transport.TServerSocket;

/** The Metastore of Hive 2 or 3. Their own main class would listen on every address. */
final class OldMetastore {
  private OldMetastore() {}

  public static void main(String[] arguments) throws Exception {
    var handler = new HiveMetaStore.HMSHandler("test");
    if (handler.getConf().getBoolean("test.has.locks", false)) {
      // Only Hive 3 has it with this signature.
      TxnDbUtil.class.getMethod("prepDb", Configuration.class).invoke(null, handler.getConf());
    }
    var socket = new TServerSocket(new InetSocketAddress("localhost", Integer.parseInt(arguments[0])));
    var processor = new ThriftHiveMetastore.Processor<>(handler);
    System.out.println("Hive is ready");
    new TThreadPoolServer(new TThreadPoolServer.Args(socket).processor(processor)).serve();
  }
}
