<?xml version="1.0" encoding="UTF-8"?>
<testsuite name="shop.FlakyTest" time="0.106" tests="5" errors="2" skipped="0" failures="1">
  <testcase name="connects" classname="shop.FlakyTest" time="0">
    <flakyError message="no socket" type="java.lang.IllegalStateException">
      <stackTrace>java.lang.IllegalStateException: no socket
	at shop.FlakyTest.connects(FlakyTest.java:1)
</stackTrace>
    </flakyError>
    <flakyError message="no socket" type="java.lang.IllegalStateException">
      <stackTrace>java.lang.IllegalStateException: no socket
	at shop.FlakyTest.connects(FlakyTest.java:1)
</stackTrace>
    </flakyError>
  </testcase>
  <testcase name="settles" classname="shop.FlakyTest" time="0">
    <flakyFailure message="not yet" type="java.lang.AssertionError">
      <stackTrace>java.lang.AssertionError: not yet
	at shop.FlakyTest.settles(FlakyTest.java:1)
</stackTrace>
    </flakyFailure>
  </testcase>
</testsuite>
