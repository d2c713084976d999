{% set step = height + 48 -%}
{% set colours = {"sensor": "#9ba3b0", "yaw": "#2667c5", "tilt": "#c56626"} -%}
<svg xmlns="http://www.w3.org/2000/svg" viewBox="-56 -92 {{ width + 86 }} {{ 3 * step + 84 }}" font-family="system-ui, sans-serif" font-size="13" fill="#5d6470">
  <rect x="-56" y="-92" width="100%" height="100%" fill="#fff"/>
  <text y="-64" font-size="17" font-weight="600" fill="#1b1e24">{{ summary }}</text>
  <text y="-44">{{ detail }}</text>
  {% for panel in panels -%}
  <g transform="translate(0 {{ loop.index0 * step }})">
    <text y="-8"><tspan font-weight="600" fill="#1b1e24">{{ panel.title }}</tspan>
      {%- for kind, _ in panel.lines %}<tspan dx="16" fill="{{ colours[kind] }}">● {{ kind if kind == "sensor" else "tracked " ~ kind }}</tspan>{% endfor -%}
    </text>
    <rect width="{{ width }}" height="{{ height }}" fill="#f5f5f2"/>
    <path d="M0 {{ height / 2 }}H{{ width }}" stroke="#d0d3d6"/>
    {% for side in (1, 0, -1) -%}
    <text x="-8" y="{{ height / 2 * (1 - side) + 4 }}" text-anchor="end">{{ side * panel.reach }}°</text>
    {% endfor -%}
    {% for kind, points in panel.lines -%}
    <polyline points="{{ points }}" fill="none" stroke="{{ colours[kind] }}" stroke-width="{{ 3 if kind == 'sensor' else 1.2 }}" stroke-linejoin="round"/>
    {% endfor -%}
  </g>
  {% endfor -%}
  {% for tick in range(6) -%}
  <text x="{{ tick * width / 5 }}" y="{{ 3 * step - 28 }}" text-anchor="middle">{{ "%.1f" % (start_s + tick * length_s / 5) }} s</text>
  {% endfor -%}
</svg>
