<?xml version="1.0"?>
<!-- One parser for each unit. A run prints a line for one of them, or for none. -->
<PhoronixTestSuite>
  <ResultsParser>
    <OutputTemplate>Result in GB/s: #_RESULT_#</OutputTemplate>
    <LineHint>Result in GB/s:</LineHint>
    <ResultScale>GB/s</ResultScale>
    <ResultProportion>HIB</ResultProportion>
    <ResultPrecision>4</ResultPrecision>
  </ResultsParser>
  <ResultsParser>
    <OutputTemplate>Result in us: #_RESULT_#</OutputTemplate>
    <LineHint>Result in us:</LineHint>
    <ResultScale>us</ResultScale>
    <ResultProportion>LIB</ResultProportion>
    <ResultPrecision>4</ResultPrecision>
  </ResultsParser>
  <ResultsParser>
    <OutputTemplate>Result in ms: #_RESULT_#</OutputTemplate>
    <LineHint>Result in ms:</LineHint>
    <ResultScale>ms</ResultScale>
    <ResultProportion>LIB</ResultProportion>
    <ResultPrecision>4</ResultPrecision>
  </ResultsParser>
  <ResultsParser>
    <OutputTemplate>Result in GFLOP/s: #_RESULT_#</OutputTemplate>
    <LineHint>Result in GFLOP/s:</LineHint>
    <ResultScale>GFLOP/s</ResultScale>
    <ResultProportion>HIB</ResultProportion>
    <ResultPrecision>4</ResultPrecision>
  </ResultsParser>
  <ResultsParser>
    <OutputTemplate>Result in GIOP/s: #_RESULT_#</OutputTemplate>
    <LineHint>Result in GIOP/s:</LineHint>
    <ResultScale>GIOP/s</ResultScale>
    <ResultProportion>HIB</ResultProportion>
    <ResultPrecision>4</ResultPrecision>
  </ResultsParser>
  <ResultsParser>
    <OutputTemplate>Result in Msamples/s: #_RESULT_#</OutputTemplate>
    <LineHint>Result in Msamples/s:</LineHint>
    <ResultScale>Msamples/s</ResultScale>
    <ResultProportion>HIB</ResultProportion>
    <ResultPrecision>4</ResultPrecision>
  </ResultsParser>
  <ResultsParser>
    <OutputTemplate>Result in Gcells/s: #_RESULT_#</OutputTemplate>
    <LineHint>Result in Gcells/s:</LineHint>
    <ResultScale>Gcells/s</ResultScale>
    <ResultProportion>HIB</ResultProportion>
    <ResultPrecision>4</ResultPrecision>
  </ResultsParser>
  <ResultsParser>
    <OutputTemplate>Result in Gpairs/s: #_RESULT_#</OutputTemplate>
    <LineHint>Result in Gpairs/s:</LineHint>
    <ResultScale>Gpairs/s</ResultScale>
    <ResultProportion>HIB</ResultProportion>
    <ResultPrecision>4</ResultPrecision>
  </ResultsParser>
  <ResultsParser>
    <OutputTemplate>Result in Mpixels/s: #_RESULT_#</OutputTemplate>
    <LineHint>Result in Mpixels/s:</LineHint>
    <ResultScale>Mpixels/s</ResultScale>
    <ResultProportion>HIB</ResultProportion>
    <ResultPrecision>4</ResultPrecision>
  </ResultsParser>
  <ResultsParser>
    <OutputTemplate>Result in us/iteration: #_RESULT_#</OutputTemplate>
    <LineHint>Result in us/iteration:</LineHint>
    <ResultScale>us/iteration</ResultScale>
    <ResultProportion>LIB</ResultProportion>
    <ResultPrecision>4</ResultPrecision>
  </ResultsParser>
  <ResultsParser>
    <OutputTemplate>Result in GHz-days/day: #_RESULT_#</OutputTemplate>
    <LineHint>Result in GHz-days/day:</LineHint>
    <ResultScale>GHz-days/day</ResultScale>
    <ResultProportion>HIB</ResultProportion>
    <ResultPrecision>4</ResultPrecision>
  </ResultsParser>
  <ResultsParser>
    <OutputTemplate>Result in ns/day: #_RESULT_#</OutputTemplate>
    <LineHint>Result in ns/day:</LineHint>
    <ResultScale>ns/day</ResultScale>
    <ResultProportion>HIB</ResultProportion>
    <ResultPrecision>4</ResultPrecision>
  </ResultsParser>
</PhoronixTestSuite>
