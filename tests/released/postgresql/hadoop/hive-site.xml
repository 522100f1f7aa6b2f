<configuration><property><name>hive.metastore.uris</name><value>thrift://127.0.0.1:21202</value></property></configuration>
