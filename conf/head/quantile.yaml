defaults: [qr]
