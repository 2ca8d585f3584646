<?xml version="1.0" encoding="UTF-8"?>
<testsuites name="jest tests" tests="2" failures="0" errors="0" time="1.557">
  <testsuite name="undefined" errors="0" failures="0" skipped="1" timestamp="2026-12-25T05:27:20" time="0.172" tests="2">
    <testcase classname=" adds" name=" adds" time="0.005">
    </testcase>
    <testcase classname=" later" name=" later" time="0">
      <skipped/>
    </testcase>
    <testcase classname=" soon" name=" soon" time="0">
    </testcase>
  </testsuite>
</testsuites>
