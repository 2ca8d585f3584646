<?xml version="1.0" encoding="UTF-8"?>
<testsuites name="jest tests" tests="0" failures="0" errors="0" time="0.91">
  <testsuite name="undefined" errors="0" failures="0" skipped="0" timestamp="2026-12-25T05:27:30" time="0.632" tests="0">
    <testcase classname=" soon" name=" soon" time="0">
    </testcase>
  </testsuite>
</testsuites>
