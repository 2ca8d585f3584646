<?xml version="1.0" encoding="UTF-8"?>
<testsuite name="shop.PassTest" time="0" tests="2" errors="0" skipped="1" failures="0">
  <testcase name="adds" classname="shop.PassTest" time="0"/>
  <testcase name="later" classname="shop.PassTest" time="0">
    <skipped/>
  </testcase>
</testsuite>
