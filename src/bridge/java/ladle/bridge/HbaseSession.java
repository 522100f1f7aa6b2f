package ladle.bridge;

import java.io.IOException;
import java.util.Properties;
import org.apache.hadoop.conf.Configuration;
import org.apache.hadoop.hbase.HBaseConfiguration;
import org.apache.hadoop.hbase.TableExistsException;
import org.apache.hadoop.hbase.TableName;
import org.apache.hadoop.hbase.client.Admin;
import org.apache.hadoop.hbase.client.BufferedMutator;
import org.apache.hadoop.hbase.client.ColumnFamilyDescriptor;
import org.apache.hadoop.hbase.client.ColumnFamilyDescriptorBuilder;
import org.apache.hadoop.hbase.client.Connection;
import org.apache.hadoop.hbase.client.ConnectionFactory;
import org.apache.hadoop.hbase.client.Delete;
import org.apache.hadoop.hbase.client.Put;
import org.apache.hadoop.hbase.client.TableDescriptorBuilder;
import org.apache.hadoop.hbase.security.AccessDeniedException;

/** Writes to a table of HBase 2. */
final class HbaseSession extends CellSession {
  /** `NullCells` in src/connectors/cells/config.rs has the same names. */
  private enum NullCells { DeleteNewest, Delete, Ignore }

  private final Connection connection;
  private final Admin admin;
  private final TableName table;
  private final byte[] family;
  private final NullCells nulls;
  private final boolean isBulk;
  private BufferedMutator mutator;
  private BulkLoad bulk;

  private HbaseSession(Configuration settings, Request request) throws IOException {
    try {
      table = TableName.valueOf(request.text());
      family = ColumnFamilyDescriptorBuilder.isLegalColumnFamilyName(utf8(request.text()));
    } catch (IllegalArgumentException badName) {
      throw new Refusal(badName.getMessage());
    }
    nulls = NullCells.valueOf(request.text());
    isBulk = request.flag();
    connection = ConnectionFactory.createConnection(settings);
    admin = connection.getAdmin();
  }

  static Session open(Request request) throws Exception {
    Identity identity = new Identity(request);
    Configuration settings = HBaseConfiguration.create();
    Properties overrides = request.properties();
    overrides.stringPropertyNames().forEach(name -> settings.set(name, overrides.getProperty(name)));
    identity.logIn(settings);
    return identity.around(identity.act(() -> new HbaseSession(settings, request)));
  }

  @Override
  boolean hasTable() throws IOException {
    return admin.tableExists(table);
  }

  @Override
  boolean hasFamily() throws IOException {
    try {
      return admin.getDescriptor(table).hasColumnFamily(family);
    } catch (AccessDeniedException mayOnlyWrite) {
      return true;
    }
  }

  @Override
  void begin(boolean mayCreate) throws IOException {
    if (mayCreate) {
      create(ColumnFamilyDescriptorBuilder.of(family));
    }
    if (isBulk) {
      bulk = new BulkLoad(connection, table, family);
    } else {
      mutator = connection.getBufferedMutator(table);
    }
  }

  private void create(ColumnFamilyDescriptor wanted) throws IOException {
    try {
      if (!hasTable()) {
        admin.createTable(TableDescriptorBuilder.newBuilder(table).setColumnFamily(wanted).build());
      }
    } catch (TableExistsException byAnotherRun) {
      // It may have another family.
    }
    if (!hasFamily()) {
      admin.addColumnFamily(table, wanted);
    }
  }

  @Override
  void write(byte[] key, byte[][] names, byte[][] values) throws IOException {
    if (isBulk) {
      bulk.add(key, names, values);
      return;
    }
    Put put = new Put(key);
    Delete delete = new Delete(key);
    for (int column = 0; column < names.length; column++) {
      if (values[column] != null) {
        put.addColumn(family, names[column], values[column]);
      } else if (nulls == NullCells.DeleteNewest) {
        delete.addColumn(family, names[column]);
      } else if (nulls == NullCells.Delete) {
        delete.addColumns(family, names[column]);
      }
    }
    if (!put.isEmpty()) {
      mutator.mutate(put);
    }
    // An empty one would delete the whole row.
    if (!delete.isEmpty()) {
      mutator.mutate(delete);
    }
  }

  @Override
  void flush() throws IOException {
    if (isBulk) {
      bulk.writeFiles();
    } else {
      mutator.flush();
    }
  }

  @Override
  void commit() throws IOException {
    if (isBulk) {
      bulk.handOver();
    }
  }

  /** Rows that still wait in the mutator are dropped. */
  @Override
  public void close() throws IOException {
    if (bulk != null) {
      bulk.removeFiles();
    }
    connection.close();
  }
}
