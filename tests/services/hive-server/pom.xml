<?xml version="1.0" encoding="UTF-8"?>
<!-- Builds nothing: each profile lists the jars of one Hive. -->
<project xmlns="http://maven.apache.org/POM/4.0.0">
  <modelVersion>4.0.0</modelVersion>
  <groupId>test.ladle</groupId>
  <artifactId>hive</artifactId>
  <version>1</version>
  <packaging>pom</packaging>
  <dependencyManagement>
    <dependencies>
      <!-- Hive names ranges for these, or versions that its own code cannot use. -->
      <dependency><groupId>io.grpc</groupId><artifactId>grpc-api</artifactId><version>1.51.0</version></dependency>
      <dependency><groupId>io.grpc</groupId><artifactId>grpc-core</artifactId><version>1.51.0</version></dependency>
      <dependency><groupId>org.apache.avro</groupId><artifactId>avro</artifactId><version>1.11.3</version></dependency>
      <dependency><groupId>org.antlr</groupId><artifactId>antlr-runtime</artifactId><version>3.5.2</version></dependency>
      <!-- These would bring classes twice. -->
      <dependency><groupId>org.apache.hadoop</groupId><artifactId>hadoop-client-api</artifactId><version>3.3.6</version><scope>provided</scope></dependency>
      <dependency><groupId>org.slf4j</groupId><artifactId>slf4j-reload4j</artifactId><version>1.7.36</version><scope>provided</scope></dependency>
      <dependency><groupId>ch.qos.reload4j</groupId><artifactId>reload4j</artifactId><version>1.2.22</version><scope>provided</scope></dependency>
    </dependencies>
  </dependencyManagement>
  <dependencies>
    <dependency><groupId>org.apache.hadoop</groupId><artifactId>hadoop-common</artifactId><version>3.3.6</version></dependency>
    <dependency><groupId>org.apache.hadoop</groupId><artifactId>hadoop-hdfs</artifactId><version>3.3.6</version></dependency>
    <dependency><groupId>org.apache.hadoop</groupId><artifactId>hadoop-mapreduce-client-common</artifactId><version>3.3.6</version></dependency>
  </dependencies>
  <profiles>
    <profile>
      <id>4</id>
      <dependencies>
        <dependency><groupId>org.apache.hive</groupId><artifactId>hive-standalone-metastore-server</artifactId><version>4.0.1</version></dependency>
        <dependency><groupId>org.apache.hive</groupId><artifactId>hive-exec</artifactId><version>4.0.1</version></dependency>
        <!-- The codecs that an installed Hadoop has. -->
        <dependency><groupId>org.lz4</groupId><artifactId>lz4-java</artifactId><version>1.8.0</version></dependency>
        <dependency><groupId>com.github.luben</groupId><artifactId>zstd-jni</artifactId><version>1.5.5-4</version></dependency>
        <!-- HiveServer2. What it needs for SAML is not on Central. -->
        <dependency><groupId>org.apache.hive</groupId><artifactId>hive-service</artifactId><version>4.0.1</version><exclusions><exclusion><groupId>*</groupId><artifactId>*</artifactId></exclusion></exclusions></dependency>
        <dependency><groupId>org.apache.hive</groupId><artifactId>hive-hplsql</artifactId><version>4.0.1</version><exclusions><exclusion><groupId>*</groupId><artifactId>*</artifactId></exclusion></exclusions></dependency>
        <dependency><groupId>org.apache.hive</groupId><artifactId>hive-jdbc</artifactId><version>4.0.1</version><exclusions><exclusion><groupId>*</groupId><artifactId>*</artifactId></exclusion></exclusions></dependency>
        <dependency><groupId>org.mortbay.jasper</groupId><artifactId>apache-jsp</artifactId><version>8.5.70</version><exclusions><exclusion><groupId>*</groupId><artifactId>*</artifactId></exclusion></exclusions></dependency>
      </dependencies>
    </profile>
    <!-- Beside 4: the schema of the transactions' tables, which no jar has, and S3A. -->
    <profile>
      <id>cluster</id>
      <dependencies>
        <dependency><groupId>org.apache.hive</groupId><artifactId>hive-standalone-metastore-server</artifactId><version>4.0.1</version><type>tar.gz</type><classifier>bin</classifier><exclusions><exclusion><groupId>*</groupId><artifactId>*</artifactId></exclusion></exclusions></dependency>
        <dependency><groupId>org.apache.hadoop</groupId><artifactId>hadoop-aws</artifactId><version>3.3.6</version><exclusions><exclusion><groupId>*</groupId><artifactId>*</artifactId></exclusion></exclusions></dependency>
        <dependency><groupId>com.amazonaws</groupId><artifactId>aws-java-sdk-s3</artifactId><version>1.12.367</version></dependency>
        <dependency><groupId>com.amazonaws</groupId><artifactId>aws-java-sdk-sts</artifactId><version>1.12.367</version></dependency>
      </dependencies>
    </profile>
    <profile>
      <id>3</id>
      <dependencies>
        <dependency><groupId>org.apache.hive</groupId><artifactId>hive-standalone-metastore</artifactId><version>3.1.3</version></dependency>
      </dependencies>
    </profile>
    <profile>
      <id>2</id>
      <dependencies>
        <dependency><groupId>org.apache.hive</groupId><artifactId>hive-metastore</artifactId><version>2.3.10</version><exclusions><exclusion><groupId>org.apache.hbase</groupId><artifactId>*</artifactId></exclusion><exclusion><groupId>co.cask.tephra</groupId><artifactId>*</artifactId></exclusion><exclusion><groupId>jdk.tools</groupId><artifactId>*</artifactId></exclusion></exclusions></dependency>
      </dependencies>
    </profile>
  </profiles>
</project>
