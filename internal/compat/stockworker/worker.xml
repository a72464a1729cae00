<configuration shutdownHook="disable">
  <properties>
    <property name="file">${sys:workers.artifacts}/${sys:storm.id}/${sys:worker.port}/${sys:logfile.name}</property>
  </properties>
  <appenders>
    <RollingFile name="file" fileName="${file}" filePattern="${file}.%i.gz">
      <PatternLayout pattern="%d{yyyy-MM-dd HH:mm:ss.SSS} %c{1.} %t [%p] %msg%n"/>
      <SizeBasedTriggeringPolicy size="100 MB"/>
      <DefaultRolloverStrategy max="9"/>
    </RollingFile>
  </appenders>
  <loggers>
    <root level="info"><appender-ref ref="file"/></root>
  </loggers>
</configuration>
