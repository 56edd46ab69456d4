<?xml version="1.0"?>
<coverage line-rate="0.5"><sources><source>/src</source></sources><packages><package name=""><classes>
<class name="a" filename="core/a&amp;b.cpp"><methods/><lines><line number="3" hits="0"/><line number="4" hits="7"/></lines></class>
</classes></package></packages></coverage>
