<?xml version="1.0" encoding="UTF-8"?>
<!-- Builds nothing: each profile lists the jars of one reader of Hive's files. -->
<project xmlns="http://maven.apache.org/POM/4.0.0">
  <modelVersion>4.0.0</modelVersion>
  <groupId>test.ladle</groupId>
  <artifactId>readers</artifactId>
  <version>1</version>
  <packaging>pom</packaging>
  <profiles>
    <profile>
      <id>Hive3</id>
      <dependencies>
        <dependency><groupId>org.apache.hive</groupId><artifactId>hive-exec</artifactId><version>3.1.3</version><exclusions><exclusion><groupId>*</groupId><artifactId>*</artifactId></exclusion></exclusions></dependency>
        <dependency><groupId>org.apache.hadoop</groupId><artifactId>hadoop-client</artifactId><version>3.1.0</version></dependency>
      </dependencies>
    </profile>
    <profile>
      <id>Spark</id>
      <dependencies>
        <dependency><groupId>org.apache.spark</groupId><artifactId>spark-sql_2.12</artifactId><version>3.5.10</version></dependency>
        <dependency><groupId>org.apache.spark</groupId><artifactId>spark-avro_2.12</artifactId><version>3.5.10</version></dependency>
      </dependencies>
    </profile>
  </profiles>
</project>
