<?xml version="1.0" encoding="UTF-8"?>
<testsuites tests="0" failures="0" errors="0" time="0.040790">
	<testsuite tests="0" failures="0" time="0.000000" name="shop/none" timestamp="2026-12-25T05:26:50Z">
	</testsuite>
</testsuites>
