package ladle.bridge;

import java.io.IOException;
import java.nio.file.Files;
import java.util.Arrays;
import java.util.Map;
import java.util.TreeMap;
import java.util.UUID;
import org.apache.hadoop.conf.Configuration;
import org.apache.hadoop.fs.FileSystem;
import org.apache.hadoop.fs.Path;
import org.apache.hadoop.hbase.KeyValue;
import org.apache.hadoop.hbase.TableName;
import org.apache.hadoop.hbase.client.Admin;
import org.apache.hadoop.hbase.client.ColumnFamilyDescriptor;
import org.apache.hadoop.hbase.client.Connection;
import org.apache.hadoop.hbase.client.RegionLocator;
import org.apache.hadoop.hbase.client.Table;
import org.apache.hadoop.hbase.io.hfile.CacheConfig;
import org.apache.hadoop.hbase.io.hfile.HFileContext;
import org.apache.hadoop.hbase.io.hfile.HFileContextBuilder;
import org.apache.hadoop.hbase.regionserver.HStoreFile;
import org.apache.hadoop.hbase.regionserver.StoreFileWriter;
import org.apache.hadoop.hbase.tool.BulkLoadHFiles;
import org.apache.hadoop.hbase.util.Bytes;
import org.apache.hadoop.io.BytesWritable;
import org.apache.hadoop.io.DataInputBuffer;
import org.apache.hadoop.io.DataOutputBuffer;
import org.apache.hadoop.io.SequenceFile;
import org.apache.hadoop.security.UserGroupInformation;

/** Sorts rows on the local disk, writes one HFile or more for each region, and has HBase adopt them. */
final class BulkLoad {
  private static final int SORT_BYTES = 64 << 20;
  private static final long MAX_FILE_BYTES = 4L << 30;

  private final Connection connection;
  private final Configuration settings;
  private final TableName table;
  private final byte[] family;
  private final FileSystem disk;
  private final Path scratch;
  private final Path staging;
  private final SequenceFile.Writer unsorted;
  private final DataOutputBuffer cells = new DataOutputBuffer();
  private final long now = System.currentTimeMillis();
  private StoreFileWriter file;
  private long fileBytes;
  private boolean hasFiles;

  BulkLoad(Connection connection, TableName table, byte[] family) throws IOException {
    this.connection = connection;
    this.table = table;
    this.family = family;
    settings = new Configuration(connection.getConfiguration());
    String user = UserGroupInformation.getCurrentUser().getShortUserName();
    settings.set("hbase.fs.tmp.dir", settings.getRaw("hbase.fs.tmp.dir").replace("${user.name}", user));
    staging = new Path(settings.get("hbase.fs.tmp.dir"), "ladle-" + UUID.randomUUID());
    disk = FileSystem.getLocal(settings).getRaw();
    scratch = new Path(Files.createTempDirectory("ladle-bulk").toUri());
    settings.set("io.seqfile.local.dir", scratch.toUri().getPath());
    unsorted = SequenceFile.createWriter(settings, SequenceFile.Writer.file(new Path(scratch, "unsorted")),
        SequenceFile.Writer.keyClass(BytesWritable.class), SequenceFile.Writer.valueClass(BytesWritable.class),
        SequenceFile.Writer.compression(SequenceFile.CompressionType.NONE));
  }

  void add(byte[] key, byte[][] names, byte[][] values) throws IOException {
    cells.reset();
    for (int column = 0; column < names.length; column++) {
      if (values[column] != null) {
        Bytes.writeByteArray(cells, names[column]);
        Bytes.writeByteArray(cells, values[column]);
      }
    }
    if (cells.getLength() > 0) {
      unsorted.append(new BytesWritable(key), new BytesWritable(cells.getData(), cells.getLength()));
    }
  }

  void writeFiles() throws IOException {
    unsorted.close();
    Path sorted = new Path(scratch, "sorted");
    SequenceFile.Sorter sorter = new SequenceFile.Sorter(disk, BytesWritable.class, BytesWritable.class, settings);
    sorter.setMemory(SORT_BYTES);
    sorter.sort(new Path[] {new Path(scratch, "unsorted")}, sorted, true);
    if (!disk.exists(sorted)) {
      return;
    }
    try (SequenceFile.Reader rows = new SequenceFile.Reader(settings, SequenceFile.Reader.file(sorted));
        RegionLocator regions = connection.getRegionLocator(table); Table target = connection.getTable(table)) {
      copy(rows, regions.getStartKeys(), target.getDescriptor().getColumnFamily(family));
    }
  }

  private void copy(SequenceFile.Reader rows, byte[][] starts, ColumnFamilyDescriptor layout) throws IOException {
    BytesWritable key = new BytesWritable();
    BytesWritable value = new BytesWritable();
    DataInputBuffer input = new DataInputBuffer();
    int nextRegion = 1;
    for (boolean hasMore = rows.next(key, value); hasMore;) {
      byte[] row = key.copyBytes();
      // Rows with one key become one.
      Map<byte[], byte[]> columns = new TreeMap<>(Bytes.BYTES_COMPARATOR);
      for (; hasMore && Arrays.equals(row, key.copyBytes()); hasMore = rows.next(key, value)) {
        input.reset(value.getBytes(), value.getLength());
        while (input.getPosition() < value.getLength()) {
          columns.put(Bytes.readByteArray(input), Bytes.readByteArray(input));
        }
      }
      for (; nextRegion < starts.length && Bytes.compareTo(row, starts[nextRegion]) >= 0; nextRegion++) {
        endFile();
      }
      append(row, columns, layout);
    }
    endFile();
  }

  private void append(byte[] row, Map<byte[], byte[]> columns, ColumnFamilyDescriptor layout) throws IOException {
    if (file == null) {
      HFileContext format = new HFileContextBuilder().withCompression(layout.getCompressionType())
          .withDataBlockEncoding(layout.getDataBlockEncoding()).withBlockSize(layout.getBlocksize()).build();
      file = new StoreFileWriter.Builder(settings, CacheConfig.DISABLED, staging.getFileSystem(settings))
          .withOutputDir(new Path(staging, layout.getNameAsString())).withBloomType(layout.getBloomFilterType())
          .withFileContext(format).build();
      hasFiles = true;
    }
    for (Map.Entry<byte[], byte[]> column : columns.entrySet()) {
      KeyValue cell = new KeyValue(row, family, column.getKey(), now, column.getValue());
      file.append(cell);
      fileBytes += cell.getLength();
    }
    if (fileBytes > MAX_FILE_BYTES) {
      endFile();
    }
  }

  private void endFile() throws IOException {
    if (file != null) {
      file.appendFileInfo(HStoreFile.BULKLOAD_TIME_KEY, Bytes.toBytes(now));
      file.appendTrackedTimestampsToMetadata();
      file.close();
    }
    file = null;
    fileBytes = 0;
  }

  void handOver() throws IOException {
    if (!hasFiles) {
      return;
    }
    if (hasNewLoader()) {
      BulkLoadHFiles.create(settings).bulkLoad(table, staging);
    } else {
      handOverByOldLoader();
    }
  }

  /** It came with HBase 2.2. */
  private static boolean hasNewLoader() {
    return BulkLoad.class.getResource("/org/apache/hadoop/hbase/tool/BulkLoadHFiles.class") != null;
  }

  @SuppressWarnings("deprecation")
  private void handOverByOldLoader() throws IOException {
    try (Admin admin = connection.getAdmin(); Table target = connection.getTable(table);
        RegionLocator regions = connection.getRegionLocator(table)) {
      new org.apache.hadoop.hbase.tool.LoadIncrementalHFiles(settings).doBulkLoad(staging, admin, target, regions);
    }
  }

  void removeFiles() throws IOException {
    disk.delete(scratch, true);
    staging.getFileSystem(settings).delete(staging, true);
  }
}
