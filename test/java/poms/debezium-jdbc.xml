<project>
  <modelVersion>4.0.0</modelVersion>
  <groupId>millrace.test</groupId>
  <artifactId>debezium-jdbc</artifactId>
  <version>1</version>
  <description>Debezium's JDBC sink connector.</description>
  <dependencies>
    <dependency>
      <groupId>io.debezium</groupId>
      <artifactId>debezium-connector-jdbc</artifactId>
      <version>3.6.0.Final</version>
    </dependency>
  </dependencies>
</project>
