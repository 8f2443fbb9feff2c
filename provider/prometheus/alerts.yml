# Alert rules for a scrape job named hashgrove.
groups:
  - name: hashgrove
    rules:
      - alert: HashgroveDown
        expr: up{job="hashgrove"} == 0
        for: 1m
        labels: {severity: critical}
        annotations:
          summary: The signing service on {{ $labels.instance }} does not answer.
      - alert: HashgroveFault
        expr: hashgrove_faults_total > 0
        labels: {severity: critical}
        annotations:
          summary: Two computations of one signature differed on {{ $labels.instance }}.
      - alert: HashgroveLostItsGpu
        expr: hashgrove_cuda_ready == 0 and max_over_time(hashgrove_cuda_ready[1d]) == 1
        for: 2m
        labels: {severity: warning}
        annotations:
          summary: The service on {{ $labels.instance }} had a GPU, and now signs on the CPU.
      - alert: HashgroveFallingBack
        expr: >-
          increase(hashgrove_client_fallbacks_total[10m]) > 0
          or increase(hashgrove_gpu_fallbacks_total[10m]) > 0
        labels: {severity: warning}
        annotations:
          summary: The CPU did work that was meant for the service or a GPU on {{ $labels.instance }}.
      - alert: HashgroveRefusingClients
        expr: increase(hashgrove_clients_refused_total[10m]) > 0
        labels: {severity: warning}
        annotations:
          summary: The service on {{ $labels.instance }} turns clients away.
      - alert: HashgroveRefusingSignatures
        # A series begins with its first refusal, which increase() does not see.
        expr: >-
          increase(hashgrove_key_refusals_total[10m]) > 0
          or (hashgrove_key_refusals_total unless hashgrove_key_refusals_total offset 10m)
        labels: {severity: critical}
        annotations:
          summary: "The key {{ $labels.key }} does not sign on {{ $labels.instance }}: {{ $labels.cause }}."
      - alert: HashgroveOverloaded
        expr: increase(hashgrove_handshakes_turned_away_total[10m]) > 0
        labels: {severity: critical}
        annotations:
          summary: Clients of {{ $labels.instance }} turn handshakes away, because it cannot sign in time.
      - alert: HashgroveAuditLogFailing
        expr: increase(hashgrove_audit_failures_total[10m]) > 0
        labels: {severity: critical}
        annotations:
          summary: The audit log on {{ $labels.instance }} cannot be written, so signatures are withheld.
      - alert: HashgroveSlow
        expr: histogram_quantile(0.99, rate(hashgrove_latency_seconds_bucket[5m])) > 0.5
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: Signatures wait over half a second on {{ $labels.instance }}.
      - alert: HashgroveKeyRunningOut
        expr: hashgrove_key_signatures_left < hashgrove_key_signatures_used / 9
        labels: {severity: warning}
        annotations:
          summary: The key {{ $labels.key }} on {{ $labels.instance }} has under a tenth of its signatures left.
      - alert: HashgroveStoreOutOfReach
        expr: hashgrove_store_in_touch == 0
        for: 1m
        labels: {severity: critical}
        annotations:
          summary: The service on {{ $labels.instance }} sees no denials, and its tall keys cannot sign.
      - alert: HashgroveKeyWaitsForAdoption
        expr: hashgrove_key_waits_for_adoption == 1
        labels: {severity: warning}
        annotations:
          summary: The key {{ $labels.key }} on {{ $labels.instance }} does not sign until it is adopted.
      - alert: HashgroveCertificateExpiring
        expr: hashgrove_certificate_expiry_seconds - time() < 21 * 86400
        labels: {severity: warning}
        annotations:
          summary: The certificate of {{ $labels.name }} has under three weeks left.
