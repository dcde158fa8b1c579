<?xml version="1.0" encoding="UTF-8"?>
<!-- Only lists what to download. ../flink.ts compiles the jobs. -->
<project xmlns="http://maven.apache.org/POM/4.0.0">
  <modelVersion>4.0.0</modelVersion>
  <groupId>shardline</groupId>
  <artifactId>flink-peer</artifactId>
  <version>1</version>
  <properties>
    <flink.version>2.3.0</flink.version>
  </properties>
  <dependencies>
    <dependency>
      <groupId>org.apache.flink</groupId>
      <artifactId>flink-clients</artifactId>
      <version>${flink.version}</version>
    </dependency>
    <dependency>
      <groupId>org.apache.flink</groupId>
      <artifactId>flink-connector-files</artifactId>
      <version>${flink.version}</version>
    </dependency>
    <dependency>
      <groupId>com.alibaba.fastjson2</groupId>
      <artifactId>fastjson2</artifactId>
      <version>2.0.66</version>
    </dependency>
  </dependencies>
</project>
