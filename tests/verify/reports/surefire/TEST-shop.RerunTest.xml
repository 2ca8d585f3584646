<?xml version="1.0" encoding="UTF-8"?>
<testsuite name="shop.RerunTest" time="0.001" tests="4" errors="0" skipped="0" failures="3">
  <testcase name="totals" classname="shop.RerunTest" time="0.001">
    <failure message="expected:&lt;5&gt; but was:&lt;6&gt;" type="java.lang.AssertionError"><![CDATA[java.lang.AssertionError: expected:<5> but was:<6>
	at shop.RerunTest.totals(RerunTest.java:1)
]]></failure>
    <system-out><![CDATA[&amp#27;[31mred&amp#27;[0m
]]></system-out>
    <rerunFailure message="expected:&lt;5&gt; but was:&lt;6&gt;" type="java.lang.AssertionError">
      <stackTrace><![CDATA[java.lang.AssertionError: expected:<5> but was:<6>
	at shop.RerunTest.totals(RerunTest.java:1)
]]></stackTrace>
      <system-out><![CDATA[&amp#27;[31mred&amp#27;[0m
]]></system-out>
    </rerunFailure>
    <rerunFailure message="expected:&lt;5&gt; but was:&lt;6&gt;" type="java.lang.AssertionError">
      <stackTrace><![CDATA[java.lang.AssertionError: expected:<5> but was:<6>
	at shop.RerunTest.totals(RerunTest.java:1)
]]></stackTrace>
      <system-out><![CDATA[&amp#27;[31mred&amp#27;[0m
]]></system-out>
    </rerunFailure>
  </testcase>
  <testcase name="adds" classname="shop.RerunTest" time="0"/>
</testsuite>
