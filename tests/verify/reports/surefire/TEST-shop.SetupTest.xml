<?xml version="1.0" encoding="UTF-8"?>
<testsuite name="shop.SetupTest" time="0" tests="1" errors="1" skipped="0" failures="0">
  <testcase name="shop.SetupTest" classname="shop.SetupTest" time="0">
    <error message="no database" type="java.lang.IllegalStateException">java.lang.IllegalStateException: no database
	at shop.SetupTest.up(SetupTest.java:1)
</error>
  </testcase>
</testsuite>
