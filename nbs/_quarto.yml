project:
  type: website

format:
  html:
    theme: cosmo
    toc: true
    html-math-method: mathml
    code-overflow: wrap
    css: styles.css

website:
  page-navigation: true
  navbar:
    background: primary
    search: true
  sidebar:
    style: floating
    collapse-level: 1
    contents:
      - index.md
      - auto: "[0-9]*.ipynb"
      - section: Manual
        contents: "docs/*.md"
      - section: Reference
        contents: "reference/**/*.ipynb"

metadata-files: [nbdev.yml]
