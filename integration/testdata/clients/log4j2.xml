<configuration>
  <appenders>
    <Console name="out"><PatternLayout pattern="%m%n"/></Console>
  </appenders>
  <loggers>
    <root level="info"><appender-ref ref="out"/></root>
  </loggers>
</configuration>
