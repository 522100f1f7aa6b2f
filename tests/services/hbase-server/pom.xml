<?xml version="1.0" encoding="UTF-8"?>
<!-- Builds nothing: it lists the jars that `hbase` runs. -->
<project xmlns="http://maven.apache.org/POM/4.0.0">
  <modelVersion>4.0.0</modelVersion>
  <groupId>test.ladle</groupId>
  <artifactId>hbase</artifactId>
  <version>1</version>
  <packaging>pom</packaging>
  <properties><hbase.version>2.6.1</hbase.version></properties>
  <dependencyManagement>
    <dependencies>
      <!-- HBase names ranges for these. -->
      <dependency><groupId>org.glassfish</groupId><artifactId>javax.el</artifactId><version>3.0.1-b08</version></dependency>
      <dependency><groupId>net.minidev</groupId><artifactId>json-smart</artifactId><version>2.3</version></dependency>
    </dependencies>
  </dependencyManagement>
  <dependencies>
    <dependency><groupId>org.apache.hbase</groupId><artifactId>hbase-server</artifactId><version>${hbase.version}</version></dependency>
  </dependencies>
  <profiles>
    <profile>
      <id>2.0</id>
      <properties><hbase.version>2.0.6</hbase.version></properties>
      <dependencies>
        <!-- The one that HBase names cannot resolve a host on Java 14 and later. -->
        <dependency><groupId>org.apache.zookeeper</groupId><artifactId>zookeeper</artifactId><version>3.5.10</version></dependency>
      </dependencies>
    </profile>
  </profiles>
</project>
