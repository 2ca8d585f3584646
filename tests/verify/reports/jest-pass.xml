<?xml version="1.0" encoding="UTF-8"?>
<testsuites name="jest tests" tests="2" failures="0" errors="0" time="0.874">
  <testsuite name="undefined" errors="0" failures="0" skipped="1" timestamp="2026-12-25T05:27:13" time="0.571" tests="2">
    <testcase classname=" adds" name=" adds" time="0.006">
    </testcase>
    <testcase classname=" later" name=" later" time="0">
      <skipped/>
    </testcase>
    <testcase classname=" soon" name=" soon" time="0">
    </testcase>
  </testsuite>
</testsuites>
