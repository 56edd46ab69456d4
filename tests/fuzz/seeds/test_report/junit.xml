<?xml version="1.0" encoding="UTF-8"?>
<testsuites><testsuite name="solver" tests="3"><testcase name="a &lt; b" classname="c" time="0.5"/>
<testcase name="restarts"><failure message="NaN"><![CDATA[a.cpp:3]]></failure><system-out>&#233;</system-out></testcase>
<testcase name="later"><skipped/></testcase></testsuite></testsuites>
