<Site Name="n1"><Testing><TestList><Test>./a</Test></TestList>
<Test Status="failed"><Name>a</Name><Path>.</Path><FullName>./a</FullName><FullCommandLine>a "-v"</FullCommandLine><Results>
<NamedMeasurement type="numeric/double" name="Execution Time"><Value>0.25</Value></NamedMeasurement>
<NamedMeasurement type="text/string" name="Exit Code"><Value>SEGFAULT</Value></NamedMeasurement>
<Measurement><Value>output</Value></Measurement></Results></Test></Testing></Site>
